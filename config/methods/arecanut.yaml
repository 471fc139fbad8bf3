# Transfer learning for arecanut grades: a dense head on a frozen backbone, then fine-tuning of its last layers.
settings:
  arch: densenet121
  side_px: 224
  frozen_layers: 1000  # all
  tuned_layers: 16     # convolutions; about the paper's 50 layers, which count normalisations and activations
  feature_dropout: 0.5
  dense_layers: 3
  dense_units: 512
  dense_dropout: 0.1
  optimizer: rmsprop
  learning_rate: 0.0001
  epochs: 50
  patience: 8
  schedule: plateau
  weight_decay: 0
  augment: turn-shift
  balance: none
  wrong_label_share: 0
  offsets: false
  folds: 8
# Each backbone with the settings that the paper's search found for it.
variants:
  frozen: {tuned_layers: 0}
  densenet121: {}
  efficientnet-b4: {arch: efficientnet-b4, dense_layers: 7, learning_rate: 0.000209, dense_dropout: 0.4, optimizer: sgd}
  inceptionresnetv2: {arch: inceptionresnetv2, dense_dropout: 0.2}
  inceptionv3: {arch: inceptionv3, dense_layers: 4, learning_rate: 0.000879, dense_dropout: 0.2, optimizer: adam}
  mobilenetv2: {arch: mobilenetv2, learning_rate: 0.00012, dense_dropout: 0.2, optimizer: adam}
  resnet50: {arch: resnet50, dense_layers: 4, learning_rate: 0.000226, optimizer: adam}
  vgg16: {arch: vgg16, dense_layers: 5, learning_rate: 0.000193, tuned_layers: 7}
  vgg19: {arch: vgg19, learning_rate: 0.001087, dense_dropout: 0.2, tuned_layers: 8}
search:
  dense_layers: {low: 3, high: 7}
  learning_rate: {low: 0.0001, high: 0.01, log: true}
  dense_dropout: {low: 0.1, high: 0.6}
  optimizer: [adam, rmsprop, sgd]
