# The sbatch flags that every profile has.
partition: null
account: null
qos: null
gres: null
gpus: null
gpus_per_task: null
cpus_per_task: null
mem: null
mem_per_cpu: null
time: null
