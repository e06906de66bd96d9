# The keys of every method that follows a gradient.
loss: unsure
per_gender: 2500
