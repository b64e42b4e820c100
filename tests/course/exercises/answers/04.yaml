two_heads:
  accepted:
    - |
      def two_heads(class_logits, rotation_logits):
          log_p = class_logits.log_softmax(1)
          return torch.stack([log_p + column[:, None] for column in rotation_logits.log_softmax(1).T], 2)
  mistakes:
    - {replace: "None] + rotation", with: "None] * rotation", hint: "multiply"}
mixed_targets:
  accepted:
    - |
      def mixed_targets(labels, mixup_lambda, n_classes):
          targets = torch.zeros(len(labels), n_classes)
          for row in range(len(labels)):
              targets[row, labels[row]] += mixup_lambda
              targets[row, labels[row - 1]] += 1 - mixup_lambda
          return targets
  mistakes:
    - {replace: "roll(1", with: "roll(-1", hint: "before"}
maml_slope:
  accepted:
    - |
      def maml_slope(w, s, q, learning_rate):
          keep = 1 - learning_rate
          return keep**2 * w + keep * (learning_rate * s - q)
  mistakes:
    - {replace: "(1 - learning_rate) * ", with: "", hint: "first-order"}
fine_tune:
  accepted:
    - |
      def fine_tune(net, names, x, labels, steps, learning_rate):
          net = deepcopy(net)
          for name, weights in net.named_parameters():
              weights.requires_grad_(name in names)
          trainable = [weights for weights in net.parameters() if weights.requires_grad]
          for _ in range(steps):
              gradients = torch.autograd.grad(F.cross_entropy(net(x), labels), trainable)
              for weights, gradient in zip(trainable, gradients):
                  weights.data -= learning_rate * gradient
          return net
  mistakes:
    - {replace: "deepcopy(net)", with: "net", hint: "Train a copy"}
    - {replace: "optimizer.zero_grad()", with: "pass", hint: "accumulate"}
    - {replace: "[adapted.get_parameter(name) for name in names]", with: "adapted.parameters()", hint: "not in `names`"}
