/** What a run must give back however it ends, in the reverse of the order in which it was taken. */
export class Cleanup {
  private readonly actions: (() => unknown)[] = [];

  always(action: () => unknown): void {
    this.actions.unshift(action);
  }

  async run(): Promise<void> {
    const action = this.actions.shift();
    if (!action) return;
    try {
      await action();
    } finally {
      await this.run();
    }
  }
}
