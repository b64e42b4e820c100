- question: This lesson's classifier weights every class equally. What do four more copies of a novel
    class's only example do?
  choices:
  - text: They raise that class's logits by about log 5.
    correct: false
    feedback: They would tend to in an unweighted loss. Here each class's sum is divided by its size.
  - text: They weaken the weight decay for that class.
    correct: false
    feedback: The class's term in the loss is unchanged, and so is the penalty.
  - text: They leave the classifier exactly as it was.
    correct: true
    feedback: The copies multiply the class's summed loss and its size by the same factor.
- question: What makes (a, b, c, d) an analogy for the miner?
  choices:
  - text: a − b and c − d point in nearly the same direction.
    correct: true
    feedback: It maximises their cosine, with a and b from one class and c and d from another.
  - text: a is near c, and b is near d, in feature space.
    correct: false
    feedback: Only the differences matter. The two pairs may be far apart.
  - text: a − b and c − d have nearly the same length.
    correct: false
    feedback: A cosine ignores both lengths.
  - text: The two classes have names with related meanings.
    correct: false
    feedback: The miner sees no names, although it often pairs related classes.
- question: The generator's outputs point at the true class mean no better than their source does. Why
    does novel accuracy rise?
  choices:
  - text: Five examples give the class five times the weight.
    correct: false
    feedback: The loss gives every class the same weight, whatever its size.
  - text: Any scatter round the source regularises the classifier.
    correct: false
    feedback: Noise and the exact parallelogram scatter too, and gain nothing.
  - text: The generator was trained on the novel classes' pool.
    correct: false
    feedback: It sees only centroids of base classes.
  - text: They lie nearer the base classes, so the boundary moves.
    correct: true
    feedback: The classifier must give the novel class more of the space. A logit bias does the same.
- question: Why is top-5 accuracy on the novel classes alone a poor criterion?
  choices:
  - text: There are too few novel images to estimate it.
    correct: false
    feedback: Its intervals are narrow enough. The fault is in what it rewards.
  - text: A larger logit bias raises it, with nothing learned.
    correct: true
    feedback: It never counts the base images that the shift gets wrong. Accuracy on all classes does.
  - text: It is computed without the base classes' logits.
    correct: false
    feedback: They do compete. It is the base classes' images that it leaves out.
- question: Which example has the largest SGM penalty?
  choices:
  - text: A long feature vector, confidently right.
    correct: false
    feedback: p is then near y, so the first factor is near zero.
  - text: A short feature vector, confidently wrong.
    correct: false
    feedback: The first factor is large, but the squared norm is small.
  - text: A long feature vector, confidently wrong.
    correct: true
    feedback: The penalty is the product of ‖p − y‖² and ‖x‖², and both are large.
  - text: A short feature vector, with equal logits.
    correct: false
    feedback: The error is moderate, and the squared norm is small.
