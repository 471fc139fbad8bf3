import time

RELAY, LAMP, START, STOP = 17, 27, 22, 23
PANEL = {"relay_pin": RELAY, "lamp_pin": LAMP, "start_pin": START, "stop_pin": STOP}
SERVO_PINS = GOOD_PIN, BAD_PIN, MIXED_PIN = 12, 13, 18
ACCEPT_US, REJECT_US = 1500, 2000


def wait_for(condition, every_s=0.005):
    """The patience is only so that a failure ends."""
    deadline_s = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline_s
        time.sleep(every_s)
