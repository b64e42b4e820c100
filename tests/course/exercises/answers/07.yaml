log_density:
  accepted:
    - |
      def log_density(z, mean, log_var):
          return torch.distributions.Normal(mean, log_var.exp().sqrt()).log_prob(z).sum(-1)
  mistakes:
    - {replace: " + math.log(2 * math.pi)", with: "", hint: constant}
    - {replace: "return -", with: "return ", hint: negative}
  equivalent:
    The difference is squared.:
      - "squares = (mean - z).square() / log_var.exp()"
importance_bound:
  accepted:
    - |
      def importance_bound(log_ratios):
          largest = log_ratios.amax(dim=0)
          return -largest - (log_ratios - largest).exp().mean(dim=0).log()
  mistakes:
    - {replace: "math.log(len(log_ratios)) -", with: "-", hint: not their sum}
    - {replace: "torch.logsumexp(log_ratios, dim=0)", with: "log_ratios.exp().sum(0).log()", hint: underflowed}
free_bits_loss:
  accepted:
    - |
      def free_bits_loss(model, x, floor, beta):
          mean, log_var = model.encode(x)
          z = mean + log_var.exp().sqrt() * torch.randn(mean.shape)
          nll = F.binary_cross_entropy_with_logits(model.decoder(z), x, reduction="sum") / len(x)
          kl = (mean**2 + log_var.exp() - 1 - log_var) / 2
          return nll + beta * sum(max(column.mean(), floor) for column in kl.T)
  mistakes:
    - {replace: ".mean(dim=0)  #", with: ".clamp(min=floor).mean(dim=0)  #", hint: batch first}
    - {replace: "unit_kl.clamp(min=floor).sum()", with: "unit_kl.sum().clamp(min=floor)", hint: each unit}
    - {replace: "beta * unit_kl", with: "beta * unit_kl.detach()", hint: gradient}
impute_pixels:
  accepted:
    - |
      def impute_pixels(model, x, is_missing, steps):
          image = x.clone()
          image[is_missing] = 0
          for _ in range(steps):
              image[is_missing] = torch.sigmoid(model.decoder(model.encode(image)[0]))[is_missing]
          return image
  mistakes:
    - {replace: "x.masked_fill(is_missing, 0)", with: "x", hint: start at 0}
