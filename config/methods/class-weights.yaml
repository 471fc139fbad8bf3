# Balanced class weights with early stopping. The variants are the paper's three scenarios.
settings:
  arch: three-layer
  side_px: 224
  epochs: 200
  optimizer: adam
  schedule: constant
  weight_decay: 0
  augment: zoom-flip
  balance: weights
  wrong_label_share: 0
  offsets: false
  # Not published, like the network's widths.
  patience: 10
  batch: 32
  learning_rate: 0.001
variants:
  imbalanced: {balance: none, patience: null}
  weighted: {patience: null}
  stopped: {}
