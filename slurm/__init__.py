"""The job script and its way into the container, shipped so that `vlbias submit` works without a checkout."""
