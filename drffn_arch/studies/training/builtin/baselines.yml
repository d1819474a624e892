# DRFFN beside the usual baselines, at equal iterations or, with --minutes, at equal time.
iterations: 20000
seeds: [0, 1, 2]
baseline: EDSR-baseline
overrides:
  train:growth: 0  # only DRFFN can grow, which helps it at equal time and hurts it at equal iterations
variants:
  DRFFN:
    options: train_DRFFN_x{scale}{recipe}.yml
  DRFFN-L:
    options: train_DRFFN_L_x{scale}{recipe}.yml
  EDSR-baseline:
    options: train_EDSR_baseline_x{scale}{recipe}.yml
  RCAN:
    options: train_RCAN_x{scale}{recipe}.yml
