# Trains DRFFN_x4_gan with a perceptual and an adversarial loss, for sharper textures at a lower PSNR (docs/finetuning.md).
name: DRFFN_x4_gan
model_type: SRGANModel
scale: 4
num_gpu: 1  # the CPU is used if there is none; for several, use torchrun
manual_seed: 0

datasets:
  train:
    name: DIV2K
    type: FastPairedDataset  # PairedImageDataset reads the same data
    dataroot_gt: datasets/DIV2K/DIV2K_train_HR_sub.lmdb
    dataroot_lq: datasets/DIV2K/DIV2K_train_LR_bicubic_X4_sub.lmdb
    io_backend:
      type: lmdb
    gt_size: 192  # the side of an HR patch, which is 4 times the LR patch's
    use_hflip: true
    use_rot: true
    total_batch_size: 16  # divided among the ranks
    batch_size_per_gpu: ~  # a number here replaces total_batch_size
    num_worker_per_gpu: auto  # from the number of cores
  val:
    name: Set5
    type: FastPairedDataset
    dataroot_gt: datasets/Set5/HR
    dataroot_lq: datasets/Set5/LR_bicubic/X4
    io_backend:
      type: disk

# Arguments that are not given here are taken from the checkpoint.
network_g:
  type: DRFFN
  num_in_ch: 3
  num_out_ch: 3
  upscale: 4

network_d:
  type: UNetDiscriminatorSN
  num_in_ch: 3
  num_feat: 64

path:
  pretrain_network_g: drffn-x4  # a shipped name, a checkpoint or an experiment folder
  strict_load_g: true
  resume_state: ~

train:
  total_iter: 100000  # the whole schedule scales with this
  total_minutes: ~  # or with this, which then replaces total_iter
  ema_decay: 0.999
  optim_g:
    type: Adam
    lr: !!float 5e-5
    betas: [0.9, 0.99]
  optim_d:
    type: Adam
    lr: !!float 1e-4
    betas: [0.9, 0.99]
  scheduler:
    type: WarmupDecayLR
    warmup: 0.02
    decay: 0.5
  perceptual_opt:  # torchvision downloads VGG19's weights the first time
    type: PerceptualLoss
    layer_weights: {conv1_2: 0.1, conv2_2: 0.1, conv3_4: 1, conv4_4: 1, conv5_4: 1}
  gan_opt:
    type: GANLoss
    gan_type: vanilla
    loss_weight: 0.1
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
      crop_border: 4
      test_y_channel: true
    ssim:
      type: calculate_ssim
      crop_border: 4
      test_y_channel: true

logger:
  print_freq: 100
  save_checkpoint_freq: 5000
  use_tb_logger: true

dist_params:
  backend: nccl  # gloo is used on CPU
  port: 29500
