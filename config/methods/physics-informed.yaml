# A small network that is also given the red/green index, and is held near the ripeness that the index implies.
settings:
  arch: cnn-8-16-32
  physics_weight: 0.6
  epochs: 500
  patience: 10
  batch: 16
  learning_rate: 0.001
  optimizer: adam
  schedule: constant
  weight_decay: 0
  augment: none
  balance: none
  wrong_label_share: 0
  offsets: false
  repeats: 15
  repeat_test_share: 0.45
variants:
  cnn: {physics_weight: null}
  pinn: {}
search:
  physics_weight: {low: 0.1, high: 50.0, log: true}
