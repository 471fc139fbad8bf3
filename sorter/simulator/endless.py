"""The source `simulator`: belts that run for as long as they are watched, and carry whatever is asked for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

from sorter.camera.frame import Frame
from sorter.simulator.filming import Film
from sorter.simulator.scenes import BAD, GOOD, Scene
from sorter.simulator.world import World

FEEDS = {"mixed": 0.4, GOOD: 0.0, BAD: 1.0}  # the share of bad beans
SPEEDS_MM_S = {"fast": 300, "slow": 150}


class SimulatedBelts:
    frame_count = None

    def __init__(self) -> None:
        self.scene = Scene(seconds=60, first_item_s=0.2)
        self.size, self.fps = self.scene.size, self.scene.fps
        self.feed, self.speed = "mixed", "fast"

    def frames(self) -> Iterator[Frame]:
        """A change of feed or speed starts at once, on empty belts."""
        shown = count()
        for seed in count():
            feed, speed = self.feed, self.speed
            scene = replace(self.scene, seed=seed, bad_share=FEEDS[feed], speed_mm_s=SPEEDS_MM_S[speed])
            for frame in Film(World(scene)).frames():
                if (feed, speed) != (self.feed, self.speed):
                    break
                yield Frame(frame.pixels, next(shown) / self.fps)
