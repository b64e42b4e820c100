compute_log_likelihood:
  accepted:
    - |
      def compute_log_likelihood(support, support_labels, query, centroids, scale):
          support_density, query_density = (
              (scale / torch.pi) ** (x.shape[2] / 2) * (-scale * torch.cdist(x, centroids) ** 2).exp()
              for x in (support, query)
          )
          own = (support_density * F.one_hot(support_labels)).sum(2)
          return own.log().sum(1) + query_density.mean(2).log().sum(1)
  mistakes:
    - {replace: "support_term + ", with: "", hint: "support's terms"}
    - {replace: "logsumexp", with: "amax", hint: "add its densities"}
balanced_ceiling:
  accepted:
    - |
      def balanced_ceiling(counts):
          return [sum(min(count / sum(row), 1 / len(row)) for count in row) for row in counts.tolist()]
  mistakes:
    - {replace: "torch.minimum", with: "torch.maximum", hint: "at most"}
assign_with_counts:
  accepted:
    - |
      def assign_with_counts(logits, counts, iteration_count=10):
          log_R = logits.log_softmax(2)
          for _ in range(iteration_count):
              log_R = (log_R.log_softmax(1) + counts.log()[:, None]).log_softmax(2)
          return log_R.exp()
  mistakes:
    - {replace: "counts[:, None]", with: "counts.mean()", hint: "equal sums"}
  equivalent:
    Rescaling the rows cancels a constant factor.:
      - "R = R * counts[:, None] / R.mean(dim=1, keepdim=True)"
    The limit does not depend on the initial scaling of the rows and columns.:
      - "R = logits.softmax(dim=1)"
classify_stream:
  accepted:
    - |
      def classify_stream(sums, queries, scale, decay):
          R = torch.zeros(len(queries), len(sums))
          for index, x in enumerate(queries):
              R[index] = F.softmax(scale * F.normalize(sums) @ x / x.norm(), 0)
              sums.mul_(decay).addr_(R[index], x)
          return R
  mistakes:
    - {replace: "decay * sums + r[:, None] * x", with: "decay * (sums + r[:, None] * x)", hint: "full weight"}
    - {replace: "decay * sums", with: "sums", hint: "by `decay`"}
  equivalent:
    The logits have one axis.:
      - "r = (scale * F.cosine_similarity(sums, x[None])).softmax(dim=-1)"
