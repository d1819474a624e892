# Trains DRFFN_x3_fast with the fast recipe (docs/recipe.md).
name: DRFFN_x3_fast
model_type: TunedSRModel  # SRModel is the stock fp32 path
scale: 3
num_gpu: 1  # the CPU is used if there is none; for several, use torchrun
manual_seed: 0
sized_for: ~  # cpu or gpu picks one side of each {cpu: ..., gpu: ...} below; by default the device does

datasets:
  train:
    name: DIV2K
    type: FastPairedDataset  # PairedImageDataset reads the same data
    dataroot_gt: datasets/DIV2K/DIV2K_train_HR_sub.lmdb
    dataroot_lq: datasets/DIV2K/DIV2K_train_LR_bicubic_X3_sub.lmdb
    io_backend:
      type: lmdb
    gt_size: {cpu: 96, gpu: 192}  # the side of an HR patch, which is 3 times the LR patch's
    use_hflip: true
    use_rot: true
    crop_candidates: 3  # each sample is the most detailed of this many crops
    total_batch_size: {cpu: 8, gpu: 32}  # divided among the ranks
    batch_size_per_gpu: ~  # a number here replaces total_batch_size
    num_worker_per_gpu: auto  # from the number of cores
  val:
    name: Set5
    type: FastPairedDataset
    dataroot_gt: datasets/Set5/HR
    dataroot_lq: datasets/Set5/LR_bicubic/X3
    io_backend:
      type: disk

network_g:
  type: DRFFN
  num_in_ch: 3
  num_out_ch: 3
  upscale: 3
  num_feat: 64
  num_drffm: 3
  num_unit: 3
  share_weights: true
  image_skip: true

path:
  pretrain_network_g: ~  # a warm start, which may have another scale
  strict_load_g: true
  resume_state: ~

train:
  total_iter: {cpu: 20000, gpu: 15000}  # the whole schedule scales with this
  total_minutes: ~  # or with this, which then replaces total_iter
  ema_decay: 0
  grad_clip: 1
  optim_g:
    type: Muon
    lr: !!float 3e-3
    adam_lr: !!float 1e-3
    momentum: 0.9
    weight_decay: 0.1
  scheduler:
    type: WarmupDecayLR
    warmup: {cpu: 0.05, gpu: 0.02}
    decay: {cpu: 0.6, gpu: 0.8}
  growth: {cpu: 0.7, gpu: 0.4}  # begin with one DRFFM, and have all from this share of the run on
  pixel_opt:
    type: L1Loss
    loss_weight: 1.0
    reduction: mean

tuning:
  precision: auto  # 16 bits where the hardware has them; or bf16, fp16, fp32
  channels_last: true
  compile: auto  # on CUDA
  micro_batch_size: auto  # a number accumulates gradients over parts of the batch, to save memory

val:
  val_freq: 1000
  save_img: false
  metrics:
    psnr:
      type: calculate_psnr
      crop_border: 3
      test_y_channel: true
    ssim:
      type: calculate_ssim
      crop_border: 3
      test_y_channel: true

logger:
  print_freq: 100
  save_checkpoint_freq: 1000
  use_tb_logger: true

dist_params:
  backend: nccl  # gloo is used on CPU
  port: 29500
