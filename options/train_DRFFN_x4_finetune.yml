# Trains DRFFN_x4_finetune with low rates, to adapt trained weights to your own images (docs/finetuning.md).
name: DRFFN_x4_finetune
model_type: TunedSRModel  # SRModel is the stock fp32 path
scale: 4
num_gpu: 1  # the CPU is used if there is none; for several, use torchrun
manual_seed: 0

datasets:
  train:
    name: own
    type: FastPairedDataset
    dataroot_gt: datasets/own/train  # a folder of your images, or an LMDB
    degradation: bicubic  # makes the LR images from HR. If you have your own, put dataroot_lq in its place
    io_backend:
      type: disk
    gt_size: 128  # the side of an HR patch, which is 4 times the LR patch's
    use_hflip: true
    use_rot: true
    sample_by_area: true
    total_batch_size: 8  # divided among the ranks
    batch_size_per_gpu: ~  # a number here replaces total_batch_size
    num_worker_per_gpu: auto  # from the number of cores
  val:
    name: held_out
    type: FastPairedDataset
    dataroot_gt: datasets/own/val
    degradation: bicubic
    io_backend:
      type: disk
    optional: true  # skipped if it is not there
  val_2:
    name: Set5
    type: FastPairedDataset
    dataroot_gt: datasets/Set5/HR
    dataroot_lq: datasets/Set5/LR_bicubic/X4
    io_backend:
      type: disk
    optional: true  # skipped if it is not there

# Arguments that are not given here are taken from the checkpoint.
network_g:
  type: DRFFN
  num_in_ch: 3
  num_out_ch: 3
  upscale: 4

path:
  pretrain_network_g: drffn-x4  # a shipped name, a checkpoint or an experiment folder
  strict_load_g: true
  resume_state: ~

train:
  total_iter: 2000  # the whole schedule scales with this
  total_minutes: ~  # or with this, which then replaces total_iter
  ema_decay: 0
  grad_clip: 1
  optim_g:
    type: Muon
    lr: !!float 1e-4
    adam_lr: !!float 3e-5
    momentum: 0.9
    weight_decay: 0
  scheduler:
    type: WarmupDecayLR
    warmup: 0.1
    decay: 0.9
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
  val_freq: 500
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
  save_checkpoint_freq: 500
  use_tb_logger: true

dist_params:
  backend: nccl  # gloo is used on CPU
  port: 29500
