"""How far a lane's belt has gone, how fast it goes, and how wrong that could be."""

import math
from collections import deque
from typing import NamedTuple

# The belt's speed is expected to wander by this share of itself in a second; a surprise raises that for a while.
CALM_WANDER, ALERT_WANDER = 0.03, 1.0
ALERT_S = 0.25
SURPRISE_SIGMAS = 3
# Unseen, a belt may stop dead, or go this much faster.
UNSEEN_SPEEDUP = 0.25
SPEED_NOISE_SHARE, CALM_SHARE = 0.05, 0.015
JITTER_READINGS = 9


class Motion(NamedTuple):
    """The belt at one moment. Only differences in `travel_mm`, `may_lag_mm` and `may_lead_mm` mean anything."""

    time_s: float
    travel_mm: float
    speed_mm_s: float
    cruise_mm_s: float  # its usual speed, to which it may return at any moment
    may_lag_mm: float = 0.0  # a running total of travel that was counted, but may not have happened
    may_lead_mm: float = 0.0  # and of travel that may have happened uncounted
    observed: bool = True
    error_mm: float = 0.0  # of this one estimate, where the frames' times are uneven


class Odometer:
    """A Kalman filter on travel and speed, in belt pixels. Its state is that of the last reading."""

    def __init__(self, reading_error_px: float, cruise_memory_px: float) -> None:
        self.time_s = self.travel_px = self.speed_px_s = self.cruise_px_s = 0.0
        self._reading_error_px, self._cruise_memory_px = reading_error_px, cruise_memory_px
        self._cruised_px = self._may_lag_px = self._may_lead_px = self.jitter_px = 0.0
        self._alert_until_s = math.inf
        self._drift = 0.0  # recent surprises, in sigmas; they share a sign while the belt gathers or loses speed
        self._travel_variance, self._covariance, self._speed_variance = 0.0, 0.0, 1e8
        self._readings: deque[tuple[float, float]] = deque(maxlen=4)
        self._wobbles_px: deque[float] = deque(maxlen=JITTER_READINGS)

    @property
    def is_steady(self) -> bool:
        return self.time_s > self._alert_until_s

    @property
    def is_calm(self) -> bool:
        """It has kept very nearly to its usual speed."""
        return self.has_cruised and abs(self.speed_px_s - self.cruise_px_s) < CALM_SHARE * self.cruise_px_s

    @property
    def has_cruised(self) -> bool:
        """Far enough at a steady speed for that to be taken as its usual one."""
        return self._cruised_px > self._cruise_memory_px / 4

    @property
    def pace_px_s(self) -> float:
        return max(abs(self.speed_px_s), self.cruise_px_s)

    def expected_px(self, time_s: float) -> float:
        return self.travel_px + self.speed_px_s * (time_s - self.time_s)

    def leeway_px(self, time_s: float) -> float:
        """How far from that a reading would be no surprise."""
        variance = self._predicted_variances(time_s - self.time_s, self.is_steady)[0]
        return SURPRISE_SIGMAS * math.sqrt(variance + self.jitter_px**2)

    def resume(self, time_s: float, travel_px: float) -> None:
        """Readings go on from a place that was only assumed, so the doubt gathered on the way there stays."""
        self._may_lag_px, self._may_lead_px = self._doubt_px(time_s)
        self._speed_variance += (ALERT_WANDER * self.pace_px_s) ** 2 * (time_s - self.time_s)
        self._travel_variance, self._covariance = self._reading_error_px**2 + self.jitter_px**2, 0.0
        self.time_s, self.travel_px, self._alert_until_s = time_s, travel_px, math.inf
        self._readings.clear()

    def forget_speed(self) -> None:
        self.cruise_px_s = self._cruised_px = 0.0
        self._speed_variance = 1e8

    def measure(self, time_s: float, travel_px: float, corroborated: bool) -> None:
        """`corroborated` is false when a single item is the only evidence: it may be rolling."""
        self._note_jitter(time_s, travel_px)
        variance = self._reading_error_px**2 + self.jitter_px**2
        elapsed_s, before_px = time_s - self.time_s, self.travel_px
        surprise_px = travel_px - self.expected_px(time_s)
        travel_variance, covariance, speed_variance = self._predicted_variances(elapsed_s, self.is_steady)
        if self._alert_until_s == math.inf or surprise_px**2 > SURPRISE_SIGMAS**2 * (travel_variance + variance):
            self._alert_until_s = time_s + ALERT_S
            self._speed_variance += (surprise_px / elapsed_s) ** 2
            travel_variance, covariance, speed_variance = self._predicted_variances(elapsed_s, False)

        self._drift += (surprise_px / (travel_variance + variance) ** 0.5 - self._drift) / 2
        travel_gain, speed_gain = (
            travel_variance / (travel_variance + variance),
            covariance / (travel_variance + variance),
        )
        self.travel_px = self.expected_px(time_s) + travel_gain * surprise_px
        self.speed_px_s += speed_gain * surprise_px
        self._travel_variance = (1 - travel_gain) * travel_variance
        self._covariance = (1 - travel_gain) * covariance
        self._speed_variance = speed_variance - speed_gain * covariance
        self.time_s = time_s

        if self.is_steady:  # averaged over distance, not time, so that a stop does not erase it
            step_px = max(self.travel_px - before_px, 0.0)
            self._cruised_px += step_px
            memory_px = min(self._cruised_px / 2, self._cruise_memory_px)
            self.cruise_px_s += (self.speed_px_s - self.cruise_px_s) * step_px / max(memory_px, step_px, 1.0)
        if self.cruise_px_s and not corroborated:
            excess_px_s, noise_px_s = self.speed_px_s - self.cruise_px_s, SPEED_NOISE_SHARE * self.cruise_px_s
            self._may_lag_px += max(excess_px_s - noise_px_s, 0.0) * elapsed_s
            self._may_lead_px += max(-excess_px_s - noise_px_s, 0.0) * elapsed_s

    def motion(self, time_s: float, mm_per_pixel: float) -> Motion:
        """After the last reading, the belt is assumed to go on, and that is counted as doubt."""
        may_lag_px, may_lead_px = self._doubt_px(time_s)
        return Motion(
            time_s,
            self.expected_px(time_s) * mm_per_pixel,
            self.speed_px_s * mm_per_pixel,
            (self.cruise_px_s or max(self.speed_px_s, 0.0)) * mm_per_pixel,
            may_lag_px * mm_per_pixel,
            may_lead_px * mm_per_pixel,
            time_s == self.time_s and self._alert_until_s < math.inf,
            SURPRISE_SIGMAS * max(self.jitter_px - 2 * self._reading_error_px, 0.0) * mm_per_pixel,
        )

    def _doubt_px(self, time_s: float) -> tuple[float, float]:
        unseen_s, fastest_px_s = time_s - self.time_s, (1 + UNSEEN_SPEEDUP) * self.pace_px_s
        return (
            self._may_lag_px + max(self.speed_px_s, 0.0) * unseen_s,
            self._may_lead_px + (fastest_px_s - self.speed_px_s) * unseen_s,
        )

    def _note_jitter(self, time_s: float, travel_px: float) -> None:
        """The third divided difference of the readings: nothing for a belt, however it speeds up or slows down."""
        self._readings.append((time_s, travel_px))
        if len(self._readings) < 4:
            return
        (t0, p0), (t1, p1), (t2, p2), (t3, p3) = self._readings
        w0, w1 = 1 / ((t0 - t1) * (t0 - t2) * (t0 - t3)), 1 / ((t1 - t0) * (t1 - t2) * (t1 - t3))
        w2, w3 = 1 / ((t2 - t0) * (t2 - t1) * (t2 - t3)), 1 / ((t3 - t0) * (t3 - t1) * (t3 - t2))
        wobble_px = w1 * (p1 - p0) + w2 * (p2 - p0) + w3 * (p3 - p0)
        self._wobbles_px.append(abs(wobble_px) / math.hypot(w0, w1, w2, w3))
        self.jitter_px = 1.48 * sorted(self._wobbles_px)[len(self._wobbles_px) // 2]

    def _predicted_variances(self, elapsed_s: float, calm: bool) -> tuple[float, float, float]:
        share = CALM_WANDER * (1 + 4 * self._drift**2) if calm else ALERT_WANDER
        wander = (share * max(self.pace_px_s, 30.0)) ** 2 * elapsed_s
        covariance = self._covariance + elapsed_s * self._speed_variance
        travel_variance = self._travel_variance + elapsed_s * (self._covariance + covariance)
        return (
            travel_variance + wander * elapsed_s**2 / 3,
            covariance + wander * elapsed_s / 2,
            self._speed_variance + wander,
        )
