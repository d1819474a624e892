name: adam
model_type: TunedSRModel
scale: 2
num_gpu: 0
manual_seed: 0
datasets:
  train:
    name: waves
    type: FastPairedDataset
    dataroot_gt: /tmp/project/waves/waves_train_HR_sub.lmdb
    dataroot_lq: /tmp/project/waves/waves_train_LR_bicubic_X2_sub.lmdb
    io_backend:
      type: lmdb
    gt_size: 24
    use_hflip: true
    use_rot: true
    total_batch_size: 2
    num_worker_per_gpu: 0
  val:
    name: val
    type: FastPairedDataset
    dataroot_gt: /tmp/project/val/HR
    dataroot_lq: /tmp/project/val/LR_bicubic/X2
    io_backend:
      type: disk
network_g:
  type: DRFFN
  num_in_ch: 3
  num_out_ch: 3
  upscale: 2
  num_feat: 4
  num_drffm: 1
  num_unit: 1
  share_weights: true
  image_skip: false
path:
  strict_load_g: true
  param_key_g: params_ema
  experiments_root: /tmp/project/experiments
train:
  total_iter: 8
  warmup_iter: -1
  ema_decay: 0.5
  optim_g:
    type: Adam
    lr: 0.002
    betas:
    - 0.9
    - 0.999
    eps: 1.0e-08
  scheduler:
    type: MultiStepLR
    milestones:
    - 6
    gamma: 0.5
  pixel_opt:
    type: L1Loss
    loss_weight: 1.0
    reduction: mean
tuning:
  precision: fp32
  channels_last: true
  compile: auto
  micro_batch_size: auto
val:
  val_freq: 4
  save_img: false
  metrics:
    psnr:
      type: calculate_psnr
      crop_border: 2
      test_y_channel: true
    ssim:
      type: calculate_ssim
      crop_border: 2
      test_y_channel: true
  suffix: null
logger:
  print_freq: 2
  save_checkpoint_freq: 4
  use_tb_logger: false
dist_params:
  backend: nccl
  port: 29500
