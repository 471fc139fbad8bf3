# The pajuro sorter's two-layer network. `arch: pajuro` brings its head and its training settings.
settings:
  arch: pajuro
  offsets: false
  folds: 5
  hsv_ranges: true
