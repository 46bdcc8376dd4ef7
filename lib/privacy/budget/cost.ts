/** An (ε, δ): what a release costs, or what may be spent. */
export interface Cost {
  readonly epsilon: number;
  readonly delta: number;
}
