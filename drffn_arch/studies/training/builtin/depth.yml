# The paper's Figure 7: from D1N3, more DRFFMs (D) or more units (N). Also shared against unshared weights.
options: train_DRFFN_x{scale}{recipe}.yml
iterations: 20000
seeds: [0, 1, 2]
baseline: D3N3
overrides:
  train:growth: 0  # every variant trains at its own depth throughout
variants:
  D1N3: {network_g: {num_drffm: 1, num_unit: 3}}
  D2N3: {network_g: {num_drffm: 2, num_unit: 3}}
  D3N3: {network_g: {num_drffm: 3, num_unit: 3}}
  D4N3: {network_g: {num_drffm: 4, num_unit: 3}}
  D1N4: {network_g: {num_drffm: 1, num_unit: 4}}
  D1N5: {network_g: {num_drffm: 1, num_unit: 5}}
  D1N6: {network_g: {num_drffm: 1, num_unit: 6}}
  D3N3-unshared: {network_g: {num_drffm: 3, num_unit: 3, share_weights: false}}
sweeps:
  More DRFFMs (D): [D1N3, D2N3, D3N3, D4N3]
  More units (N): [D1N3, D1N4, D1N5, D1N6]
  Unshared: [D3N3-unshared]
