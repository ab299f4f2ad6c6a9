"""What commands share: messages, tables of results and common options."""
