"""These variables say where things are. For jobs, set them in `slurm/site.sh`.

That file is read as bash by `slurm/run.sh`, `vlbias submit` and `vlbias reproduce --slurm`, and all that it sets is
exported. A `VLBIAS_` variable that is already set wins over the file.

- `VLBIAS_DATA` is the default `dataset.root`. Without it, that is `./data`.
- `VLBIAS_RUNS` is the folder of runs. Without it, that is `./runs`.
- `VLBIAS_CONTAINER` is the image, or `none` for the `vlbias` on the `PATH`. The default is `containers/vlbias.sif`.
- `VLBIAS_SITE` is another file than `slurm/site.sh`, which an installed package needs.
- `SBATCH_PARTITION` and `SBATCH_ACCOUNT` belong in your shell, since `sbatch` does not read the site file.
- `HF_HUB_CACHE` and `HF_XET_CACHE` hold the Hub's downloads. `HF_HOME` moves the login too, but if the site file sets
  it, `run.sh` still finds your earlier login.
- `HF_HUB_OFFLINE=1` is for nodes without internet. Set it in jobs only, so that `fetch` still works.
- `HF_TOKEN` and `WANDB_API_KEY` take the place of `hf auth login` and `wandb login`.
- `WANDB_DIR`, `WANDB_DATA_DIR` and `WANDB_CACHE_DIR` move W&B's files, which are otherwise in `RUN/wandb/`.
- `XDG_CACHE_HOME` holds `vlbias/`, where the digests of large local checkpoints are kept until a file changes.
- `PYTORCH_CUDA_ALLOC_CONF` is set to `expandable_segments:True`, unless you have set it or `PYTORCH_ALLOC_CONF`.
- `VLLM_LOGGING_LEVEL=INFO` shows vLLM's start, which can take minutes. The default is `ERROR`.
- `VLLM_CACHE_ROOT` and `TRITON_CACHE_DIR` hold vLLM's compiled kernels. Move them if your home is small.
- `VLLM_CPU_KVCACHE_SPACE` is vLLM's cache on a CPU, in GiB. The default is 2.

The container sees the checkout's code and configs in place of the image's own, and none of the packages in your home
folder. It also sees:

- The current folder, and each path in an argument, the composed config, a named run's manifest or a forwarded variable.
  Links are followed, also the first 100 in such a folder's top two levels. System folders such as `/usr/lib` are never
  bound. Add others with `APPTAINER_BIND`.
- `VLBIAS_*`, `HF_*`, `WANDB_*`, `OPENAI_*`, `*_API_KEY`, `PYTORCH_*`, `TORCH_*`, `VLLM_*`, `CUDA_VISIBLE_DEVICES`, the
  proxies, a few more of the kind, and the variables that a config reads with `${oc.env:NAME}` or names in
  `model.api_key_env`. They travel in the environment, and never on a command line. Add others as `APPTAINERENV_NAME`.
"""
