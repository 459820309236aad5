"""From a study to arms, and from arms to trials with content-addressed ids."""
