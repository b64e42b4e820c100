- question: Adding 300 exact copies of a rare class's only example raises its accuracy a great deal. Why?
  choices:
  - text: The copies reduce the noise in that example.
    correct: false
    feedback: They are identical, so their mean is that example, noise and all.
  - text: The copies raise the class's prior in the classifier.
    correct: true
    feedback: They add no information. A tuned logit bias does about as much without them.
  - text: The copies improve the embedding of that class.
    correct: false
    feedback: The embedding is trained on base classes, and then frozen.
  - text: The copies show the classifier how the class varies.
    correct: false
    feedback: Copies have no variation.
- question: A new generator gains 12 points over no augmentation. Which comparison shows whether it adds
    information?
  choices:
  - text: The same comparison, with many more trials.
    correct: false
    feedback: That narrows the interval, but the gain may still be only a correction for class size.
  - text: The same comparison, on the rare classes alone.
    correct: false
    feedback: Any shift towards the rare classes wins that one, whatever it costs the base classes.
  - text: Both methods, with the generator's best logit bias.
    correct: false
    feedback: Generated examples already act as a bias, so the baseline needs a larger one.
  - text: Both methods, each with its own tuned logit bias.
    correct: true
    feedback: That gives the baseline the correction for class size. What remains is the generator's own.
- question: The decoder's mean is x + f(x, z) − f(x, −z). What does that form guarantee?
  choices:
  - text: Generated examples average to their source.
    correct: true
    feedback: z and −z are equally likely and make opposite changes, whatever f has learned.
  - text: Generated examples average to their class's mean.
    correct: false
    feedback: One example cannot say where that mean is. Its error stays.
  - text: Generated examples keep the class of their source.
    correct: false
    feedback: A large change can still cross a boundary. The semantic term only discourages that.
  - text: Generated examples keep the norm of their source.
    correct: false
    feedback: Nothing normalises the output, and a random change usually lengthens it.
- question: Why does a GAN's generator minimise −log D, and not log(1 − D)?
  choices:
  - text: It turns the game into a convex problem.
    correct: false
    feedback: Both networks are still non-convex, and still chase each other.
  - text: It keeps the discriminator from overfitting.
    correct: false
    feedback: The discriminator's loss is the same in both cases.
  - text: It keeps a gradient when D rejects its examples.
    correct: true
    feedback: log(1 − D) is flat in the logit where D is near 0, which is where the generator starts.
- question: At a variation of 2, generated digits are as far from their source as real digits are. What
    follows?
  choices:
  - text: They are distributed like the real class.
    correct: false
    feedback: Equal distances say nothing of directions. Far fewer of them are recognised.
  - text: Little, until their fidelity is measured too.
    correct: true
    feedback: Noise can match any distance. Here the independent classifier rejects many of them.
  - text: That variation gives the best classifier.
    correct: false
    feedback: Only accuracy on the validation task can choose the variation.
