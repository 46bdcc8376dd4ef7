// Puts the processes that tests start on the same backend. In jest's own, load.cjs does that.
if (!/node_modules.*jest/.test(process.argv[1] ?? '')) module.require(process.env.TFJS_NODE);
