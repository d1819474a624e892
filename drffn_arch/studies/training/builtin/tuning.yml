# Whether the tuned path costs any PSNR on this device: the same steps with it and with stock SRModel in fp32.
iterations: 2000
seeds: [0, 1, 2]
variants:
  stock:
    model_type: SRModel
    tuning: ~
  tuned:
