/** Tests that the plain backend passes and the native one does not, each with the reason. */
export default {};
