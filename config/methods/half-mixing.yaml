# Intra-class half-mixing for imbalanced oil-palm ripeness. Without a variant, this is e5.
settings:
  arch: mobilenetv2  # the paper also has efficientnetv2-b0 and efficientnetv2-b1
  side_px: 224
  frozen_layers: 0
  epochs: 100
  batch: 16
  learning_rate: 0.001
  optimizer: adam
  schedule: constant
  augment: half-mix-warp
  balance: normalised-weights
  wrong_label_share: 0
  offsets: false
  # Not published. The decay is Keras's for AdamW.
  weight_decay: 0.004
  dense_layers: 1
  dense_units: 256
  dense_dropout: 0.3
  dense_l2: 0.0001
variants:
  e0: {augment: none}
  e1: {augment: standard}
  e2: {augment: cutmix}
  e3: {augment: yoco}
  e4: {augment: half-mix}
  e5: {augment: half-mix-warp}
