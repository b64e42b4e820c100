adjust_logits:
  accepted:
    - |
      def adjust_logits(logits, counts):
          return logits - counts.log()
    - |
      def adjust_logits(logits, counts):
          return F.normalize(logits.softmax(dim=1) / counts, p=1).log()
  mistakes:
    - {replace: "logits - ", with: "logits + ", hint: Subtract}
  equivalent:
    Every logit shifts by the same amount.:
      - "return logits - (counts * counts.sum()).log()"
      - "return logits - (counts / counts.mean()).log()"
      - "return logits - counts.log()"
add_base_differences:
  accepted:
    - |
      def add_base_differences(sources, features, labels):
          for source in sources:
              rows = features[labels == labels[torch.randint(len(labels), ())]]
              first, second = rows[torch.randperm(len(rows))[:2]]
              source += first - second
          return sources
  mistakes:
    - {replace: "is_same_class.float()", with: "is_same_class + 1.0", hint: same label}
    - {replace: "torch.randint(len(labels), (len(sources),))", with: "torch.zeros(len(sources)).long()", hint: never occur}
ResidualDecoder:
  accepted:
    - |
      class ResidualDecoder(FeatureDecoder):
          def forward(self, source, embedding, z):
              output, dim = self.net(torch.hstack([embedding, z])), source.shape[1]
              return torch.hstack([output[:, :dim] + source, output[:, dim:].clip(-6, 2)])
  mistakes:
    - {replace: ".clamp(-6, 2)", with: "", hint: Clip}
    - {replace: "source + change", with: "change", hint: add `source`}
compute_coverage:
  accepted:
    - |
      def compute_coverage(real, generated, k):
          covered_count = 0
          for row in real:
              radius = sorted((real - row).norm(dim=1))[k]
              covered_count += any((generated - row).norm(dim=1) <= radius)
          return covered_count / len(real)
  mistakes:
    - {replace: "k + 1", with: "k", hint: skip the row itself}
    - {replace: "return ", with: "return 100 * ", hint: fraction}
  equivalent:
    The distance matrix is symmetric.:
      - "radii = torch.cdist(real, real).kthvalue(k + 1).values"
      - "radii = torch.cdist(real, real).kthvalue(k + 1, dim=0).values"
    They differ only at an exact tie, which the check does not test.:
      - "return (nearest <= radii).float().mean()"
