# The published pajuro machine: three belts side by side under one Logitech C270, with an SG90 flap at each belt's end.
# Regions and distances are a starting point: measure your own. Every key is described in docs/config.md.

camera:
  source: /dev/video0     # or csi, a video file, or a folder of frames; --source overrides it
  size: [640, 480]        # the largest that the C270 delivers uncompressed at 30 frames a second
  fps: 30
  mm_per_pixel: 0.75      # lay a ruler on the belt: its length over the pixels that it spans
  latency_s: 0.03         # a frame shows the belt this long before its timestamp
  exposure_ms: 5          # locked; raise it, or add light, until the belt is bright but not white

# This model was taught on drawings and has never seen a real bean. Teach your own: docs/teaching.md.
model: ../models/pajuro-demo.tflite

confidence:
  discard_below: 0.35     # under this, an item is unknown
  accept_from: 0.99       # under this, it is unsure; both go to reject. Leave it out to use the model's own.

routes:                   # label: bin. Any other label goes to reject.
  good_state: accept

hardware:                 # hardware/README.md shows the wiring
  servos: pwm             # or pca9685, or software
  # relay_pin: 17         # high while the belt may run
  # lamp_pin: 27
  # start_pin: 22         # normally open, to ground
  # stop_pin: 23          # normally closed, to ground

lanes:
  - name: small
    roi: {x: 120, y: 10, width: 400, height: 140}   # only belt inside, with items clear of its sides
    direction: right
    gate_distance_mm: 120 # from the region's downstream edge to the belt's end
    fall_s: 0.12          # from the belt's end to the flap
    flap_length_mm: 20
    servo:
      pin: 12             # BCM; 12, 13, 18 and 19 have hardware PWM on a Pi 5
      bins: {accept: 0, reject: 45}                 # degrees; the flap rests on reject

  - name: medium
    roi: {x: 120, y: 170, width: 400, height: 140}
    direction: right
    gate_distance_mm: 120
    fall_s: 0.12
    flap_length_mm: 20
    servo:
      pin: 13
      bins: {accept: 0, reject: 45}

  - name: large
    roi: {x: 120, y: 330, width: 400, height: 140}
    direction: right
    gate_distance_mm: 120
    fall_s: 0.12
    flap_length_mm: 20
    servo:
      pin: 18
      bins: {accept: 0, reject: 45}
