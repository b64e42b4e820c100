- question: How does an unlabelled digit train M2's classifier?
  choices:
  - text: It pulls q(y | x) towards the label of the nearest labelled digit.
    correct: false
    feedback: M2 compares no pairs of digits. That is closer to label spreading.
  - text: It pulls q(y | x) towards the classifier's own most probable label.
    correct: false
    feedback: That is pseudo-labelling. In M2 the target comes from the encoder and the decoder.
  - text: It pulls q(y | x) towards the labels with the smallest L(x, y).
    correct: true
    feedback: 'U is smallest where q is proportional to exp(−L): the labels that explain the digit best.'
  - text: 'It does not: it trains only the encoder and the decoder.'
    correct: false
    feedback: q(y | x) weights the terms of U, so the gradient reaches the classifier.
- question: Suppose that L(x, y) is the same for all ten labels, because the decoder ignores y. Which
    q(y | x) minimises U?
  choices:
  - text: The uniform distribution.
    correct: true
    feedback: The weighted sum is then constant, and only −H(q) is left. The unlabelled digits teach nothing
      about classes.
  - text: Any distribution that is certain of one label.
    correct: false
    feedback: U subtracts the entropy, so certainty costs log 10 more than the uniform distribution.
  - text: All distributions give the same U.
    correct: false
    feedback: That is true of the weighted sum, but not of the entropy term.
- question: Why does M2's loss have a cross-entropy term beside the two ELBOs?
  choices:
  - text: Without it the loss has no lower bound.
    correct: false
    feedback: On binary pixels, L and U are upper bounds on negative log-probabilities, so neither is
      negative.
  - text: Without it the labelled digits train no network.
    correct: false
    feedback: They train the encoder and the decoder, through L.
  - text: It keeps the style from encoding the class.
    correct: false
    feedback: It involves only the classifier. A small style and a large initial W_y do that job.
  - text: The labelled ELBO does not contain the classifier.
    correct: true
    feedback: With y observed, q(y | x) drops out, so the labels would never train it directly.
- question: You move M2 from 10 classes to 100, with the same layers and batch size. What happens to the
    cost of a step?
  choices:
  - text: It stays about the same.
    correct: false
    feedback: The classifier's cost hardly changes, but the decoder runs once for each label.
  - text: It grows almost tenfold.
    correct: true
    feedback: U marginalises the label, so the cost is linear in the number of classes.
  - text: It grows about a hundredfold.
    correct: false
    feedback: That would need a pass for each pair of labels. There is one for each label.
- question: In the ablation, weak consistency alone is no better than neither term. What does that row
    show?
  choices:
  - text: Consistency regularisation needs a generative model.
    correct: false
    feedback: FixMatch has none. The row also differs in its weight and its epochs.
  - text: Unlabelled digits add nothing to augmentation.
    correct: false
    feedback: The row with the ELBO uses them, and has a far lower error.
  - text: This unguarded term, at this small weight, did not help.
    correct: true
    feedback: An ablation measures the variant that was run. It cannot rule out a better-guarded form
      of the idea.
  - text: The affine distortions change the digits' classes.
    correct: false
    feedback: The same distortions, on the labelled digits, give the largest gain in the table.
