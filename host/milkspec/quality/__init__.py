"""Quality control for a head: control charts, holds, adjustments and calibration transfer."""
