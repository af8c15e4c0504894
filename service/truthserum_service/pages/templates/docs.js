// Behind API keys, the document shows a real model's row only to a caller with a key, so it is fetched again.
const authorize = (original, system) => async (schemes) => {
  original(schemes);
  const reply = await fetch("openapi.json", { headers: { "X-API-Key": Object.values(schemes)[0].value } });
  system.specActions.updateSpec(await reply.text());
};

SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#api",
  validatorUrl: null,
  plugins: [{ statePlugins: { auth: { wrapActions: { authorize } } } }],
});
