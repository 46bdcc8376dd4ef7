export const STYLE = `
body { margin: 0; color: #1c2430; background: #fff; font: 16px/1.55 system-ui, sans-serif; }
main { max-width: 52rem; margin: 0 auto; padding: 2rem 1.25rem 3rem; overflow-wrap: anywhere; }
h1 { margin: 0; font-size: 1.9rem; }
h2 { margin: 2.2rem 0 0.5rem; font-size: 1.25rem; break-after: avoid; }
li { margin: 0.3rem 0; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.35rem 1rem 0.35rem 0; border-bottom: 1px solid #dde2e8; text-align: left; vertical-align: top; }
th { width: 50%; font-weight: normal; color: #4b5563; }
figure { margin: 1.25rem 0; break-inside: avoid; }
figcaption, .subtitle { color: #4b5563; }
svg { display: block; max-width: 100%; height: auto; }
.subtitle { margin: 0.2rem 0 1.25rem; }
.guarantee, .warning { margin: 1rem 0; padding: 0.25rem 1.25rem; border-left: 4px solid #0072b2; background: #eef6fb; }
.warning { border-color: #d55e00; background: #fdf1e7; }
.figure { margin: 0.6rem 0; font-size: 1.6rem; font-weight: 600; }
`;
