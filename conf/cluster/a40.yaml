# Each key is an sbatch flag; null leaves it to slurm/run.sh or the site. Add others with +cluster.exclude=node7.
partition: null
account: null
qos: null
gres: gpu:a40:1
cpus_per_task: null
mem: null
time: null
