# Trains DRFFN_L_x3 with the paper's recipe (Section 4.2; it gives no length, so 1M iterations).
name: DRFFN_L_x3
model_type: TunedSRModel  # SRModel is the stock fp32 path
scale: 3
num_gpu: 1  # the CPU is used if there is none; for several, use torchrun
manual_seed: 0

datasets:
  train:
    name: DIV2K
    type: FastPairedDataset  # PairedImageDataset reads the same data
    dataroot_gt: datasets/DIV2K/DIV2K_train_HR_sub.lmdb
    dataroot_lq: datasets/DIV2K/DIV2K_train_LR_bicubic_X3_sub.lmdb
    io_backend:
      type: lmdb
    gt_size: 192  # the side of an HR patch, which is 3 times the LR patch's
    use_hflip: true
    use_rot: true
    total_batch_size: 32  # divided among the ranks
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
  type: DRFFN_L
  num_in_ch: 3
  num_out_ch: 3
  upscale: 3
  num_feat: 64
  num_drffm: 2
  num_unit: 3
  share_weights: true
  image_skip: false

path:
  pretrain_network_g: ~  # a warm start, which may have another scale
  strict_load_g: true
  resume_state: ~

train:
  total_iter: 1000000
  warmup_iter: -1
  ema_decay: 0
  optim_g:
    type: Adam
    lr: !!float 1e-4
    betas: [0.9, 0.999]
    eps: !!float 1e-8
  scheduler:
    type: MultiStepLR
    milestones: [200000, 400000, 600000, 800000]
    gamma: 0.5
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
  val_freq: 5000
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
  save_checkpoint_freq: 5000
  use_tb_logger: true

dist_params:
  backend: nccl  # gloo is used on CPU
  port: 29500
