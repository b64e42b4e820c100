- question: You hold the decoder fixed, and raise the ELBO by training only the encoder. What has changed?
  choices:
  - text: The evidence p(x) has risen.
    correct: false
    feedback: The evidence depends only on the decoder and the prior, and both are fixed.
  - text: q(z | x) has moved closer to the true posterior.
    correct: true
    feedback: log p(x) = ELBO + KL(q ‖ posterior), and the left side is fixed, so that KL must have fallen.
  - text: q(z | x) has moved closer to the prior.
    correct: false
    feedback: 'It may well move away: a longer code can save more in reconstruction than it adds to the
      KL term.'
  - text: The true posterior has become more Gaussian.
    correct: false
    feedback: The posterior follows from the decoder and the prior. The encoder only approximates it.
- question: Why does a VAE use the reparameterisation trick, and not the score-function estimator?
  choices:
  - text: The score-function estimator is biased.
    correct: false
    feedback: Both are unbiased. In section 3 both have a mean near the true gradient.
  - text: The trick gives the KL term a closed form.
    correct: false
    feedback: That comes from q and the prior being Gaussian, however z is sampled.
  - text: The trick removes the randomness from the loss.
    correct: false
    feedback: The loss is still random. The noise has only become an input that does not depend on the
      weights.
  - text: The trick's gradient has far less variance.
    correct: true
    feedback: One reparameterised sample was worth hundreds of score-function samples in section 3.
- question: After training, a VAE's KL term is 0.000 nats. What do you expect of its reconstructions?
  choices:
  - text: They are the same for every input.
    correct: true
    feedback: q(z | x) is the prior for every x, so the code carries nothing. This is posterior collapse.
  - text: They are nearly perfect copies of the input.
    correct: false
    feedback: A copy needs an informative code, and that costs a positive KL term.
  - text: They are blurred, but each keeps its class.
    correct: false
    feedback: Even telling ten equally likely classes apart costs at least log 10 = 2.3 nats.
- question: With 100 labels, the nearest neighbour does worse on M1's codes than on pixels. Why?
  choices:
  - text: The codes have lost the digit's class.
    correct: false
    feedback: 'They have not: the decoder recovers it, and label spreading does best on the codes.'
  - text: M1 has overfitted to the 100 labels.
    correct: false
    feedback: M1 never sees a label.
  - text: Style counts as much as class in the codes' distances.
    correct: true
    feedback: The prior gives each active unit a similar spread, whether it encodes identity, slant or
      thickness.
  - text: The inactive units add noise to the distances.
    correct: false
    feedback: The features are the posterior means of the active units only.
- question: Label spreading on M1's codes makes far fewer errors than the nearest neighbour on pixels.
    Which control shows how much of that is due to M1?
  choices:
  - text: The nearest neighbour on pixels, with more labels.
    correct: false
    feedback: That changes the labels, and still differs in both the features and the classifier.
  - text: Label spreading on pixels, in the same trials.
    correct: true
    feedback: Only the features differ. It shows that the graph gives most of the gain, and the codes
      about one point.
  - text: An SVM on M1's codes, in the same trials.
    correct: false
    feedback: That keeps the codes and changes the classifier, so it measures the graph.
  - text: Label spreading on M1's codes, with new seeds.
    correct: false
    feedback: That measures the noise of the result, and not its cause.
