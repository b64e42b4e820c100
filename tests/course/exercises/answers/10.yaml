balanced_top_k_accuracy:
  accepted:
    - |
      def balanced_top_k_accuracy(logits, labels, k):
          ranks = (logits > logits.gather(1, labels[:, None])).sum(dim=1)
          weights = 1 / labels.bincount()[labels]
          return float(100 * weights[ranks < k].sum() / weights.sum())
  mistakes:
    - {replace: "torch.stack(by_class)", with: "is_correct", hint: within each class}
    - {replace: "100 * ", with: "", hint: percentage}
best_pair:
  accepted:
    - |
      def best_pair(difference, centroids):
          def compute_cosine(pair):
              return F.cosine_similarity(centroids[pair[0]] - centroids[pair[1]], difference, dim=0)

          return max(permutations(range(len(centroids)), 2), key=compute_cosine)
  mistakes:
    - {replace: " / distances", with: "", hint: Normalize each difference}
    - {replace: "argmax", with: "argmin", hint: swapped}
fit_analogy_weights:
  accepted:
    - |
      def fit_analogy_weights(a, b, c, d):
          design = torch.column_stack([a.flatten(), c.flatten(), d.flatten()])
          return torch.linalg.lstsq(design, b.reshape(-1, 1)).solution[:, 0]
  mistakes:
    - {replace: "inputs @ inputs.T", with: "(inputs @ inputs.T).diag().diag()", hint: together}
    - {replace: "[a, c, d]", with: "[a, d, c]", hint: order}
batch_sgm:
  accepted:
    - |
      def batch_sgm(features, logits, labels):
          errors = logits.softmax(dim=1) - torch.eye(logits.shape[1])[labels]
          return ((errors @ errors.T) * (features @ features.T)).mean()
  mistakes:
    - {replace: " / len(labels)", with: "", hint: Average}
    - {replace: "logits.softmax", with: "logits.detach().softmax", hint: Detach neither}
  equivalent:
    The sum of squares ignores the sign.:
      - "errors = F.one_hot(labels, logits.shape[1]) - logits.softmax(dim=1)"
