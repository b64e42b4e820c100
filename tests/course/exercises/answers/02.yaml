itakura_saito_phi:
  accepted:
    - |
      def itakura_saito_phi(z):
          return (z - torch.log(z) - 1).sum(-1)
    - |
      def itakura_saito_phi(z):
          return z.prod(-1).reciprocal().log()
  mistakes:
    - {replace: "-z.log", with: "z.log", hint: "convex"}
    - {replace: "-z.log()", with: "(z * z.log())", hint: "I-divergence"}
diagonal_mahalanobis:
  accepted:
    - |
      def diagonal_mahalanobis(x, c, variances, beta):
          precision = 1 / (variances + beta)
          return x**2 @ precision.mT - 2 * x @ (c * precision).mT + (c**2 * precision).sum(2)[:, None]
  mistakes:
    - {replace: "squares / ", with: "squares * ", hint: "Divide"}
    - {replace: " + beta", with: "", hint: "Add beta"}
  equivalent:
    The difference is squared.:
      - "squares = (c[:, None] - x[:, :, None]) ** 2"
best_probability:
  accepted:
    - |
      def best_probability(way, scale):
          return torch.tensor([scale] + [0.0] * (way - 1)).softmax(0)[0]
  mistakes:
    - {replace: "way - 1", with: "way", hint: "wrong classes"}
    - {replace: "way - 1", with: "(way - 1) / exp_logit", hint: "Non-negative"}
classify_on_sphere:
  accepted:
    - |
      def classify_on_sphere(support, support_labels, query, radius):
          support, query = (z / z.norm(dim=2, keepdim=True) for z in (support, query))
          c = compute_prototypes(support, support_labels)
          return radius**2 * (2 * query @ c.mT - c.square().sum(2)[:, None])
  mistakes:
    - {replace: "radius * ", with: "", hint: "length 1"}
    - {replace: "return -", with: "return ", hint: "Negate"}
