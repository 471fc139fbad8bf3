"""Files that come with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
# A wheel carries them inside the package; a checkout has them beside it.
ROOT = _PACKAGE / "_shipped" if (_PACKAGE / "_shipped").is_dir() else _PACKAGE.parent

DEMO_MODEL = ROOT / "models" / "pajuro-demo.tflite"
PAPER_CONFIG = ROOT / "config" / "sorter.yaml"
SERVICE_UNIT = ROOT / "systemd" / "sorter.service"
SERVICE_USER = ROOT / "systemd" / "sorter.sysusers"
PWM_OVERLAY = ROOT / "hardware" / "sorter-pwm-overlay.dts"

SERVICE_CONFIG = Path("/var/lib/sorter/config/sorter.yaml")


def usual_config() -> Path:
    here = Path("sorter.yaml")
    return SERVICE_CONFIG if SERVICE_CONFIG.parent.is_dir() and not here.exists() else here
