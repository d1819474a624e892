# The seven columns of the paper's Table 1, and mean pooling in place of variance. Each name lists what is kept.
options: train_DRFFN_x{scale}{recipe}.yml
iterations: 20000
seeds: [0, 1, 2]
baseline: skip+concat+VCA
overrides:
  train:growth: 0  # every variant trains at its own depth throughout
variants:
  skip: {network_g: {skip_connections: true, aggregation: sum, attention: none}}
  concat: {network_g: {skip_connections: false, aggregation: concat, attention: none}}
  skip+concat: {network_g: {skip_connections: true, aggregation: concat, attention: none}}
  VCA: {network_g: {skip_connections: false, aggregation: sum, attention: variance}}
  skip+VCA: {network_g: {skip_connections: true, aggregation: sum, attention: variance}}
  concat+VCA: {network_g: {skip_connections: false, aggregation: concat, attention: variance}}
  skip+concat+VCA: {network_g: {skip_connections: true, aggregation: concat, attention: variance}}
  skip+concat+mean: {network_g: {skip_connections: true, aggregation: concat, attention: mean}}
notes:
  - >-
    Published, in Table 1 of the DRFFN paper (Set5, x4, best of 100 epochs): skip 32.35, concat 32.33,
    skip+concat 32.43, VCA 32.41, skip+VCA 32.47, concat+VCA 32.45, skip+concat+VCA 32.50 dB.
  - The fast recipe's image skip is not one of the paper's skip connections, and is on in every variant of that recipe.
