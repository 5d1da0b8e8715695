"""Commands that lead from a plan to a trained model."""
