"""The same trainings as their users would write them without skelopt."""
