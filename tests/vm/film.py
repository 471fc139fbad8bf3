"""Write what the guest's camera shows, and its config, into a folder."""

import sys
from pathlib import Path

import numpy as np
import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))
from live.fake_camera import SCENE, belt_frames

WIDTH, HEIGHT = 720, 480  # of NTSC, which is vivid's smallest picture at 30 fps that can be fed a film

folder = Path(sys.argv[1])
with (folder / "belt.yuyv").open("wb") as file:
    for pixels in belt_frames():
        file.write(np.pad(pixels, ((0, 0), (0, WIDTH - pixels.shape[1]), (0, 0)), "edge").tobytes())
settings = SCENE.settings()
settings["camera"] |= {"source": "/dev/video0", "size": [WIDTH, HEIGHT]}
settings["model"] = "../models/pajuro-demo.tflite"
settings["hardware"] = {"servos": "pca9685", "relay_pin": 17, "lamp_pin": 27, "start_pin": 22, "stop_pin": 23}
for channel, lane in enumerate(settings["lanes"]):
    lane["servo"] = {"pin": channel, "bins": {"accept": -channel, "reject": 45}}
(folder / "sorter.yaml").write_text(yaml.safe_dump(settings))
