# Each key is an sbatch flag; null leaves it to slurm/run.sh or the site. Add others with +cluster.exclude=node7.
partition: null
account: null
qos: null
gres: null
gpus: null
gpus_per_task: null
cpus_per_task: null
mem: null # 48G, unless another key asks for memory
mem_per_cpu: null
time: null
