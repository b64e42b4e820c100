propagation_matrix:
  accepted:
    - |
      def propagation_matrix(E, kappa, alpha):
          eigenvalues, U = torch.linalg.eigh(E)
          return U * ((alpha + eigenvalues[:, None]) / (1 + alpha)) ** kappa @ U.mT
  mistakes:
    - {replace: "torch.linalg.matrix_power", with: "pow", hint: "each entry"}
  equivalent:
    E is square.:
      - "step = (alpha * torch.eye(E.shape[2]) + E) / (1 + alpha)"
label_propagation:
  accepted:
    - |
      def label_propagation(E, support_labels, kappa, alpha):
          count = support_labels.shape[1]
          return propagation_matrix(E, kappa, alpha)[:, count:, :count] @ F.one_hot(support_labels).float()
  mistakes:
    - {replace: "[:, n_support:]", with: "[:, :n_support]", hint: "support's rows"}
  equivalent:
    E is square.:
      - "Y = F.pad(F.one_hot(support_labels).float(), (0, 0, 0, E.shape[2] - n_support))"
mutual_knn_graph:
  accepted:
    - |
      def mutual_knn_graph(features, k):
          S = F.cosine_similarity(features[:, :, None], features[:, None], dim=3)
          nearest = S.topk(k + 1).indices[:, :, 1:]
          chosen = torch.zeros_like(S).scatter(2, nearest, 1)
          return S * chosen * chosen.mT
  mistakes:
    - {replace: "&", with: "|", hint: "Both must"}
propagate_with_restart:
  accepted:
    - |
      def propagate_with_restart(E, V, kappa, alpha):
          powers = [torch.linalg.matrix_power(E / (1 + alpha), n) for n in range(kappa + 1)]
          return (alpha / (1 + alpha) * sum(powers[:-1]) + powers[-1]) @ V
  mistakes:
    - {replace: "alpha * V +", with: "alpha * V_new +", hint: "original V"}
    - {replace: "E @ V_new", with: "E @ V", hint: "step before"}
