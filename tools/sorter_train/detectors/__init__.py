"""Training and scoring YOLO detectors, through ultralytics."""
