"""How parts are registered, described and loaded. The built-in ones go the same way as a plug-in's."""
