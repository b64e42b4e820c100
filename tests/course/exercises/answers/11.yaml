path_similarity:
  accepted:
    - |
      def path_similarity(ancestors):
          return 1 / ((ancestors[:, None] != ancestors).sum(dim=2) + 1)
  mistakes:
    - {replace: "2 * ancestors", with: "ancestors", hint: both counts}
compute_neighbor_overlap:
  accepted:
    - |
      def compute_neighbor_overlap(similarity, reference, k):
          def find_neighbors(matrix, row):
              order = matrix[row].argsort(descending=True).tolist()
              return set([column for column in order if column != row][:k])

          rows = range(len(similarity))
          shared = [find_neighbors(similarity, row) & find_neighbors(reference, row) for row in rows]
          return sum(map(len, shared)) / (k * len(rows))
  mistakes:
    - {replace: ".masked_fill(is_self, -torch.inf)", with: "", hint: diagonal}
    - {replace: "first.numel()", with: "len(first)", hint: divide by `k`}
predict_by_linear_gcn:
  accepted:
    - |
      def predict_by_linear_gcn(adjacency, vectors, targets, depth, weight_decay):
          for _ in range(depth):
              vectors = adjacency @ vectors
          kernel = vectors @ vectors[: len(targets)].T
          return kernel @ (kernel[: len(targets)] + weight_decay * torch.eye(len(targets))).inverse() @ targets
  mistakes:
    - {replace: "return x @", with: "return base_x @", hint: every class}
    - {replace: "weight_decay * ", with: "len(targets) * weight_decay * ", hint: do not average}
select_typical:
  accepted:
    - |
      def select_typical(candidates, means, origin):
          return torch.stack([
              group[(F.normalize(group - origin) @ (mean - origin)).argmax()]
              for group, mean in zip(candidates, means)
          ])
  mistakes:
    - {replace: "candidates[torch.arange(len(candidates)), cosines.argmax(dim=1)]", with: "cosines.argmax(dim=1)", hint: indices}
    - {replace: "return candidates[", with: "return (candidates - origin)[", hint: not centered}
