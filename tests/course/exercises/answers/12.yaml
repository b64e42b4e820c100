accuracy_above:
  accepted:
    - |
      def accuracy_above(confidence, is_correct, threshold):
          kept = [bool(right) for p, right in zip(confidence, is_correct) if not p < threshold]
          return sum(kept) / len(kept)
  mistakes:
    - {replace: ">=", with: ">", hint: "equals the threshold"}
balanced_accuracy:
  accepted:
    - |
      def balanced_accuracy(true_labels, predicted_labels):
          sizes = Counter(true_labels)
          pairs = zip(true_labels, predicted_labels)
          return sum(1 / sizes[a] for a, b in pairs if a == b) / len(sizes)
  mistakes:
    - {replace: "[true_labels == name]", with: "[predicted_labels == name]", hint: "true class"}
with_prior:
  accepted:
    - |
      def with_prior(probabilities, prior):
          return probabilities @ np.diag(prior) / (probabilities @ prior)[:, None]
  mistakes:
    - {replace: "axis=1", with: "axis=0", hint: "over the classes"}
self_train:
  accepted:
    - |
      def self_train(predict, support, support_labels, query, threshold):
          for x, p in zip(query, predict(support, support_labels, query)):
              if p.max() >= threshold:
                  support = torch.vstack([x, support])
                  support_labels = torch.hstack([p.argmax(), support_labels])
          return predict(support, support_labels, query)
  mistakes:
    - {replace: ">= threshold", with: ">= 0", hint: "Only the confident"}
