"""What is known of methods, objectives and the other parts without their code: options, facts and plug-ins."""
