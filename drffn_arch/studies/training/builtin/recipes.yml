# Stock BasicSR beside the fast recipe, at equal time. The stock batches suit a CPU: on a GPU, raise them in a copy.
minutes: 30
seeds: [0]
baseline: EDSR-baseline stock
overrides:
  datasets:train:num_worker_per_gpu: 1
  logger:print_freq: 50
variants:
  DRFFN stock:
    options: train_DRFFN_x{scale}.yml
    <<: &stock
      model_type: SRModel
      tuning: ~
      datasets:train:type: PairedImageDataset
      datasets:val:type: PairedImageDataset
    datasets:train:total_batch_size: 2
    val:val_freq: 100
  EDSR-baseline stock:
    options: train_EDSR_baseline_x{scale}.yml
    <<: *stock
    datasets:train:total_batch_size: 4
    val:val_freq: 250
  DRFFN fast:
    options: train_DRFFN_x{scale}_fast.yml
    val:val_freq: 250
  EDSR-baseline fast:
    options: train_EDSR_baseline_x{scale}_fast.yml
    val:val_freq: 500
