tightest_bound:
  accepted:
    - |
      def tightest_bound(losses):
          q = (-losses).softmax(dim=1)
          return (q * losses + torch.xlogy(q, q)).sum(dim=1)
  mistakes:
    - {replace: "torch.logsumexp(-losses, dim=1)", with: "(-losses).exp().sum(1).log()", hint: underflowed}
    - {replace: "-torch.logsumexp(-losses, dim=1)", with: "losses.amin(dim=1)", hint: certain}
estimate_class_prior:
  accepted:
    - |
      def estimate_class_prior(losses, steps):
          likelihoods, weights = (losses.amin(1, keepdim=True) - losses).exp(), 1
          for _ in range(steps):
              weights = F.normalize(weights * likelihoods, p=1).sum(dim=0)
          return weights / len(losses)
  mistakes:
    - {replace: "prior.log() - losses", with: "-losses", hint: previous prior}
  equivalent:
    The softmax of the first step removes the scale of the initial prior.:
      - "prior = losses.shape[1] / torch.ones(losses.shape[1])"
      - "prior = torch.ones(losses.shape[1])"
      - "prior = torch.ones(losses.shape[1]) * losses.shape[1]"
      - "prior = torch.ones(losses.shape[1]) / losses.shape[0]"
top_k_negative_elbo:
  accepted:
    - |
      def top_k_negative_elbo(model, x, logits, k):
          labels = logits.argsort(dim=1)[:, -k:]
          q = F.normalize(logits.softmax(dim=1).gather(1, labels), p=1)
          losses = torch.cat([labelled_negative_elbo(model, x, y) for y in labels.split(1, 1)], 1)
          return (q * losses).sum(dim=1) - torch.distributions.Categorical(q).entropy()
  mistakes:
    - {replace: "+ log_q)", with: "- log_q)", hint: sign}
    - {replace: "logits.topk(k)", with: "logits.topk(model.n_classes)", hint: only `k`}
    - {replace: "top_logits.log_softmax(dim=1)", with: "logits.log_softmax(1).gather(1, top_labels)", hint: Renormalize}
fixmatch_loss:
  accepted:
    - |
      def fixmatch_loss(logits, distorted_logits, threshold):
          total = 0.0
          for row, distorted_row in zip(logits, distorted_logits):
              if row.softmax(dim=0).max() >= threshold:
                  total = total - distorted_row.log_softmax(dim=0)[row.argmax()]
          return total / len(logits)
  mistakes:
    - {replace: "(losses * (confidence > threshold))", with: "losses[confidence > threshold]", hint: all the rows}
    - {replace: " * (confidence > threshold)", with: "", hint: count as 0}
  equivalent:
    They differ only at an exact tie, which the check does not test.:
      - "return (losses * (confidence >= threshold)).mean()"
