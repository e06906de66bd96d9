"""The five mitigations of Girrbach et al. (arXiv 2410.19314), for any model that `Network` can train."""
