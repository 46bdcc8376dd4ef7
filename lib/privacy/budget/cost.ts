/** An (ε, δ): what a release costs, or what may be spent. */
export interface Cost {
  /** Over several releases, these add up. */
  readonly epsilon: number;
  /** These add up too. It is 0 for a pure guarantee. */
  readonly delta: number;
}
