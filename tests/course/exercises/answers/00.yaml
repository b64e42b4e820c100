episodes_needed:
  accepted:
    - |
      def episodes_needed(s, width):
          count = 1
          while 1.96 * s / count**0.5 > width:
              count += 1
          return count
    - |
      def episodes_needed(s, width):
          return np.ceil(np.square(1.959964 * s / width))
  mistakes:
    - {replace: "math.ceil", with: "int", hint: "Round up"}
paired_half_width:
  accepted:
    - |
      def paired_half_width(std_a, std_b, correlation, episode_count):
          weights = np.array([std_a, -std_b])
          variance = weights @ np.array([[1, correlation], [correlation, 1]]) @ weights
          return 1.959964 * np.sqrt(variance) / episode_count**0.5
  mistakes:
    - {replace: "- 2 * correlation", with: "+ 2 * correlation", hint: "sign"}
    - {replace: "2 * correlation", with: "0", hint: "separate episodes"}
fit_class_subspace:
  accepted:
    - |
      def fit_class_subspace(features, labels):
          basis = torch.linalg.qr(features.T @ F.one_hot(labels).float()).Q
          return basis @ basis.T
  mistakes:
    - {replace: "pinv(means) @ means", with: "pinv(features) @ features", hint: "too many"}
    - {replace: "torch.linalg.pinv(means)", with: "means.T", hint: "P @ P"}
  equivalent:
    Scaling or repeating a row of M leaves the span of its rows unchanged.:
      - "means = torch.stack([features[labels == k].sum(dim=0) for k in labels.unique()])"
      - "means = torch.stack([features[labels == k].mean(dim=0) for k in labels])"
    The means of the complements are an invertible combination of the class means.:
      - "means = torch.stack([features[labels != k].mean(dim=0) for k in labels.unique()])"
nearest_neighbour:
  accepted:
    - |
      def nearest_neighbour(support, support_labels, query):
          return [
              [[-min(float((x - row).norm()) for row in rows[y == k]) for k in y.unique()] for x in queries]
              for rows, y, queries in zip(support, support_labels, query)
          ]
  mistakes:
    - {replace: "-torch.where", with: "torch.where", hint: "negate"}
    - {replace: ".amin(dim=2)", with: ".amin(dim=2) ** 2", hint: "squared"}
