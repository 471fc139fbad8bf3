"""How far a lane's belt has gone, how fast it goes, and how wrong that could be."""

from typing import NamedTuple

# The belt's speed is expected to wander by this share of itself in a second; a surprise raises that for a while.
CALM_WANDER = 0.03
ALERT_WANDER = 1.0
ALERT_S = 0.25
SURPRISE_SIGMAS = 3
# Unseen, a belt may stop dead, or go this much faster.
UNSEEN_SPEEDUP = 0.25
SPEED_NOISE_SHARE = 0.05


class Motion(NamedTuple):
    """The belt at one moment. Only differences in `travel_mm`, `may_lag_mm` and `may_lead_mm` mean anything."""

    time_s: float
    travel_mm: float
    speed_mm_s: float
    cruise_mm_s: float  # its usual speed, to which it may return at any moment
    may_lag_mm: float = 0.0  # a running total of travel that was counted, but may not have happened
    may_lead_mm: float = 0.0  # and of travel that may have happened uncounted
    observed: bool = True


class Odometer:
    """A Kalman filter on travel and speed, in pixels."""

    def __init__(self, cruise_memory_px: float) -> None:
        self.time_s = self.travel_px = self.speed_px_s = self.cruise_px_s = 0.0
        self.observed = False
        self._cruise_memory_px = cruise_memory_px
        self._observed_px = self._may_lag_px = self._may_lead_px = self._alert_until_s = 0.0
        self._drift = 0.0  # recent surprises, in sigmas; they share a sign while the belt gathers or loses speed
        self._travel_variance, self._covariance, self._speed_variance = 1.0, 0.0, 1e8

    @property
    def steady(self) -> bool:
        return self.observed and self.time_s > self._alert_until_s

    def expected_px(self, time_s: float) -> float:
        return self.travel_px + self.speed_px_s * (time_s - self.time_s)

    def measure(self, time_s: float, travel_px: float, variance_px2: float, corroborated: bool) -> None:
        """`corroborated` is false when a single item is the only evidence: it may be rolling."""
        elapsed_s, before_px = time_s - self.time_s, self.travel_px
        surprise_px = travel_px - self.expected_px(time_s)
        travel_variance, covariance, speed_variance = self._predicted_variances(elapsed_s, self.steady)
        if not self.observed or surprise_px**2 > SURPRISE_SIGMAS**2 * (travel_variance + variance_px2):
            self._alert_until_s = time_s + ALERT_S
            self._speed_variance += (surprise_px / elapsed_s) ** 2
            travel_variance, covariance, speed_variance = self._predicted_variances(elapsed_s, False)

        self._drift += (surprise_px / (travel_variance + variance_px2) ** 0.5 - self._drift) / 2
        travel_gain = travel_variance / (travel_variance + variance_px2)
        speed_gain = covariance / (travel_variance + variance_px2)
        self.travel_px = self.expected_px(time_s) + travel_gain * surprise_px
        self.speed_px_s += speed_gain * surprise_px
        self._travel_variance = (1 - travel_gain) * travel_variance
        self._covariance = (1 - travel_gain) * covariance
        self._speed_variance = speed_variance - speed_gain * covariance
        self.time_s, self.observed = time_s, True

        # Averaged over distance, not time, so that a stop does not erase it.
        step_px = max(self.travel_px - before_px, 0.0)
        self._observed_px += step_px
        memory_px = min(self._observed_px / 2, self._cruise_memory_px)
        self.cruise_px_s += (self.speed_px_s - self.cruise_px_s) * step_px / max(memory_px, step_px, 1.0)
        if not corroborated:
            excess_px_s, noise_px_s = self.speed_px_s - self.cruise_px_s, SPEED_NOISE_SHARE * self.cruise_px_s
            self._may_lag_px += max(excess_px_s - noise_px_s, 0.0) * elapsed_s
            self._may_lead_px += max(-excess_px_s - noise_px_s, 0.0) * elapsed_s

    def coast(self, time_s: float) -> None:
        """Nothing shows the belt's motion: assume that it goes on, and count the doubt."""
        elapsed_s = time_s - self.time_s
        fastest_px_s = (1 + UNSEEN_SPEEDUP) * max(self.speed_px_s, self.cruise_px_s)
        self._may_lag_px += max(self.speed_px_s, 0.0) * elapsed_s
        self._may_lead_px += (fastest_px_s - self.speed_px_s) * elapsed_s
        self.travel_px = self.expected_px(time_s)
        # Whatever is seen next is measured from here, so only the speed has grown less certain.
        self._speed_variance += (ALERT_WANDER * fastest_px_s) ** 2 * elapsed_s
        self._covariance = 0.0
        self.time_s, self.observed = time_s, False

    def motion(self, mm_per_pixel: float) -> Motion:
        return Motion(
            self.time_s,
            self.travel_px * mm_per_pixel,
            self.speed_px_s * mm_per_pixel,
            self.cruise_px_s * mm_per_pixel,
            self._may_lag_px * mm_per_pixel,
            self._may_lead_px * mm_per_pixel,
            self.observed,
        )

    def _predicted_variances(self, elapsed_s: float, calm: bool) -> tuple[float, float, float]:
        share = CALM_WANDER * (1 + 4 * self._drift**2) if calm else ALERT_WANDER
        wander = (share * max(self.cruise_px_s, 30.0)) ** 2 * elapsed_s
        covariance = self._covariance + elapsed_s * self._speed_variance
        travel_variance = self._travel_variance + elapsed_s * (self._covariance + covariance)
        return (
            travel_variance + wander * elapsed_s**2 / 3,
            covariance + wander * elapsed_s / 2,
            self._speed_variance + wander,
        )
