# The keys of every method that follows a gradient.
loss: unsure # unsure is 1 - P(unsure); balance is |P(yes) - 0.5| + |P(no) - 0.5|
per_gender: 2500 # the most men, and the most women, from each set's training split
